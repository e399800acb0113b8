"""A player's machine: a screen and a home of its own, no Python, and a game that was unzipped there."""

import json
import os
import shutil
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tests.processes import started, wait_until

PATIENCE = 60
_KEY_SECONDS = 0.15  # Between two keys. A slow machine must still see each in a frame of its own.
_QUIET = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Machine:
    """It runs Linux, unless it is given a folder that `.ci/windows-python` has built."""

    def __init__(self, folder, zip_file, game, wine=None):
        self._exits = ExitStack()
        self._wine = wine
        self._folder = folder
        self._games = folder / "Mes jeux préférés"
        self._games.mkdir(parents=True)
        subprocess.run(["unzip", "-q", zip_file, "-d", self._games], check=True)
        self.program = self._games / game / game
        if wine:
            self.program = self.program.with_suffix(".exe")
            (user,) = wine.glob("prefix/drive_c/users/*/AppData")
            for kept in (user / "Local/truetick", user / "Roaming/truetick"):
                shutil.rmtree(kept, ignore_errors=True)
            self.data = user / "Local/truetick/games" / game
        else:
            self.data = folder / ".local/share/truetick/games" / game
        self._unzipped = set(self._games.rglob("*"))
        self._pictures_taken = 0

    def __enter__(self):
        command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1366x768x24", "-nolisten", "tcp", "-noreset"]
        xvfb = self._exits.enter_context(started(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        self._exits.callback(lambda: (xvfb.terminate(), xvfb.wait()))
        self._env = {
            "DISPLAY": f":{xvfb.stdout.readline().strip()}",
            "HOME": str(self._folder),
            "LANG": "C.UTF-8",
            "PATH": os.environ["PATH"],
            "SDL_AUDIODRIVER": "dummy",
        }
        self._exits.enter_context(started(["openbox"], self._env, **_QUIET))
        if self._wine:
            self._exits.callback(subprocess.run, [self._wine / "stop"])
        self._exits.callback(self._kill_all)
        return self

    def __exit__(self, *_):
        self._exits.close()

    def open(self, *arguments):
        """Start the program as a double click would, from some other folder."""
        if self._wine:
            command = [self._wine / "wine", self.program]
            env = self._env | {"WINEPATH": ""}
        else:
            command = [self.program]
            programs = self._folder / "bin"  # It has only what lists a desktop's fonts.
            with suppress(FileExistsError):
                programs.mkdir()
                (programs / "fc-list").symlink_to(shutil.which("fc-list"))
            env = self._env | {"PATH": str(programs)}
        self.process = self._exits.enter_context(started([*command, *arguments], env, cwd="/", **_QUIET))

    def start(self, *arguments):
        """Open the program, and wait for its title screen."""
        self._old_logs = set(self.data.glob("logs/*"))
        self._log_read = 0
        self.open(*arguments)
        self.wait_for("showing the title screen")
        self.wait_for_window("Towers")

    def wait_for_window(self, title):
        def has_focus():
            window = self._run("xdotool", "getactivewindow").strip()
            return window and f'"{title}"' in self._run("xprop", "-id", window, "_NET_WM_NAME", "WM_NAME")

        wait_until(has_focus, PATIENCE)

    def _run(self, *command):
        return subprocess.run(command, env=self._env, capture_output=True, text=True, timeout=PATIENCE).stdout

    def log(self):
        """That of this run."""
        new = set(self.data.glob("logs/*")) - self._old_logs
        return "".join(path.read_text(encoding="utf-8") for path in new)

    def wait_for(self, words):
        """Return the line of the log that has them, after the last one that was waited for."""
        try:
            wait_until(lambda: words in self.log()[self._log_read :].rpartition("\n")[0], PATIENCE)
        except AssertionError:
            self.look("stuck")
            raise AssertionError(f"the log never said {words!r}:\n{self.log()}") from None
        log = self.log()
        place = log.index(words, self._log_read)
        self._log_read = place + len(words)
        time.sleep(0.5)  # The window may be opening anew.
        return log[place:].partition("\n")[0]

    def remembered(self):
        return json.loads((self.data / "launch.json").read_bytes())

    def press(self, *keys):
        for key in keys:
            self._xdotool("key", key)
            time.sleep(_KEY_SECONDS)

    def type(self, text):
        self._xdotool("type", "--delay", "60", text)
        time.sleep(_KEY_SECONDS)

    def paste(self, text):
        """xdotool types other scripts by changing the layout under the program, which loses some letters."""
        command = ["xclip", "-quiet", "-selection", "clipboard"]
        with started(command, self._env, **_QUIET | {"stdin": subprocess.PIPE}, encoding="utf-8") as xclip:
            xclip.stdin.write(text)
            xclip.stdin.close()
            time.sleep(1)
            self.press("ctrl+v")
            time.sleep(1)

    def hold_escape_until(self, condition):
        self._xdotool("keydown", "Escape")
        try:
            wait_until(condition, PATIENCE)
        finally:
            self._xdotool("keyup", "Escape")

    def look(self, name):
        """Keep a picture of the screen, if PICTURES names a folder for them."""
        if "PICTURES" in os.environ:
            self._pictures_taken += 1
            path = Path(os.environ["PICTURES"], f"{self._folder.parent.name}-{self._folder.name}")
            picture = f"{path}-{self._pictures_taken:02}-{name}.png"
            subprocess.run(["import", "-window", "root", picture], env=self._env, check=True)

    def processes(self):
        """The command line of each that runs the program from our folder."""
        commands = {}
        for process in psutil.process_iter(["cmdline", "status"]):
            command = " ".join(process.info["cmdline"] or []).replace("\\", "/").removeprefix("Z:")
            if command.startswith(str(self.program)) and process.info["status"] != psutil.STATUS_ZOMBIE:
                commands[process] = command
        return commands

    def helpers(self):
        """The processes of a hosted game: its keeper, its server, and those that the server starts."""
        return [process for process, command in self.processes().items() if " -m " in command]

    def kill_window(self):
        (window,) = self.processes().keys() - self.helpers()
        window.kill()

    def wait_for_all_to_end(self):
        wait_until(lambda: not self.processes(), PATIENCE)
        assert set(self._games.rglob("*")) == self._unzipped, "the program wrote in its own folder"

    def _kill_all(self):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def _xdotool(self, *arguments):
        subprocess.run(["xdotool", *arguments], env=self._env, check=True, timeout=PATIENCE)
