# docker compose -f docker/compose.yaml up --build

services:
  server:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: truetick
    command: ["serve", "${GAME:-pong}"]
    ports:
      - "${LISTEN:-127.0.0.1}:8765:8765"
    volumes:
      - recordings:/recordings
    environment:
      - TRUETICK_PASSWORD
      - TRUETICK_ADMIN_TOKEN
      - TRUETICK_KEEP
    restart: unless-stopped
    read_only: true
    security_opt: ["no-new-privileges:true"]
    cap_drop: [ALL]

volumes:
  recordings:
    name: truetick-recordings
