# The truetick server. Build from the top of the checkout: docker build -f docker/Dockerfile -t truetick .
# BASE may be any image that is built on Debian, with Python 3.11 or newer and its venv module.
ARG BASE=python:3.13-slim

FROM $BASE AS build
# The compiled module needs a compiler and Python's headers. Only Debian's own Python comes without those.
RUN headers=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))') \
    && apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends gcc libc6-dev $([ -f "$headers/Python.h" ] || echo python3-dev)
WORKDIR /src
COPY constraints.txt docker/requirements.txt ./
RUN python3 -m venv /opt/truetick \
    && /opt/truetick/bin/pip install --no-cache-dir --constraint constraints.txt --requirement requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY shared shared
COPY server server
COPY client client
RUN TRUETICK_PURE=0 /opt/truetick/bin/pip install --no-cache-dir --no-deps . \
    && /opt/truetick/bin/pip uninstall --yes pip setuptools
COPY docker/healthcheck.py /opt/truetick/

FROM $BASE
COPY --from=build /opt/truetick /opt/truetick
RUN install -d -o 1000 -g 1000 /recordings
ENV PATH=/opt/truetick/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    TRUETICK_HOST=0.0.0.0 \
    TRUETICK_PORT=8765 \
    TRUETICK_RECORD=/recordings \
    TRUETICK_SAVES=/recordings/saves.sqlite \
    TRUETICK_RESUME=1
USER 1000:1000
VOLUME /recordings
EXPOSE 8765
HEALTHCHECK --interval=10s --timeout=5s CMD ["python3", "-S", "/opt/truetick/healthcheck.py"]
ENTRYPOINT ["truetick"]
CMD ["serve", "pong"]
