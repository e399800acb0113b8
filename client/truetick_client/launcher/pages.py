"""The pages of the title screen, and what their buttons do. It draws nothing, and touches no network."""

from dataclasses import replace

from truetick.names import NAME_CHARACTERS_MAX
from truetick.rules.game import Game
from truetick_client.app.ending import Ending
from truetick_client.launcher.memory import FORGOTTEN_PASSWORD, Memory
from truetick_client.launcher.menu import Button, Chooser, Field, Key, Menu, Page, Row
from truetick_client.launcher.pad_keyboard import ADDRESS_KEYS, CODE_KEYS, PASSWORD_KEYS
from truetick_client.launcher.plans import Host, Join, Plan
from truetick_client.launcher.settings import BadSetting, SettingRows
from truetick_client.launcher.typed import address_in, code_in, name_in

# Over: no more can be typed. It is enough for a whole message that has an address or a code in it.
TYPED_CHARACTERS_MAX = 256

_ENDINGS_THAT_ARE_NO_FAILURE = ("left", "cancelled", "ended", "stopped")
_ENDINGS_OF_A_GAME = ("left", "ended", "stopped", "lost", "crashed", "kicked", "replaced")
# Such a player has typed no address, and knows of no host.
_REASONS_WITH_A_SERVER = {
    "nobody_there": "The game's server did not answer: check your network, or try again later.",
    "stopped": "The game's server has stopped: try again later.",
    "crashed": "The game crashed on its server: start a new one.",
    "out_of_date": "Your copy of the game is out of date: get the newest.",
    "other_game": "The game's server is running something else: try again later.",
}


class Title:
    """The whole title screen, as state.

    The loop gives keys to `menu` until the player `has_choice`: a `plan`, or that they `wants_to_quit`. It
    carries a plan out between calls of `began` and `ended`.
    """

    def __init__(self, game: type[Game], server: str | None, memory: Memory, port: int) -> None:
        """`port` is where to host."""
        self.plan: Plan | None = None
        self.has_choice = False
        self.wants_to_quit = False
        self._server = server
        self._port = port
        self._memory = memory
        self._passwords: dict[str, str] = {}  # By address, until the program ends.
        self._settings = SettingRows(game)
        self._name = Field(
            "Your name", name_in(memory.name), max_length=NAME_CHARACTERS_MAX, placeholder="Type a name"
        )
        self._who_can_join = Chooser(
            "Who can join",
            [(False, "Only this computer"), (True, "Friends too")],
            hint="Friends need your address, which the game will show you.",
            on_change=lambda: self._show_host_page(),
        )
        self._host_password = Field(
            "Password",
            max_length=TYPED_CHARACTERS_MAX,
            placeholder="None",
            hint="With none, anybody who can reach this computer can join.",
            keys=PASSWORD_KEYS,
            is_secret=True,
        )
        self.menu = Menu(self._first_page())
        if self.name or memory.unfinished is not None:  # Only a newcomer begins with their name.
            self.menu.press(Key.DOWN)
        self._first_page_focus = self.menu.focus.label

    @property
    def name(self) -> str:
        return name_in(self._name.text)

    # What the loop tells us

    def began(self, plan: Plan) -> None:
        """The player is going into a game. `plan` is the way back to it, should the program die."""
        self._memory.unfinished = plan
        self.remember()

    def tell_of_other_port(self, plan: Host, port: int, address: str) -> None:
        """Ask whether to go on with a server that could not have its port. If not, `plan` becomes None."""
        self.has_choice = False
        rows = [Button("Play", lambda: self._choose(plan)), Button("Cancel", lambda: self._choose(None))]
        self.menu.show(Page("Host a game", rows, on_back=lambda: self._choose(None)))
        who = "Friends join" if plan.is_open else "Another window joins"
        self.menu.say(
            f"Another program has port {plan.port}, so this game is on port {port}. {who} at {address}",
            is_failure=False,
        )

    def ended(self, ending: Ending) -> None:
        """The plan is over, or came to nothing. Show the page from which the player can best go on."""
        plan = self.plan
        self.plan = None
        self.has_choice = False
        self._memory.unfinished = None
        self.remember()
        is_failure = ending.kind not in _ENDINGS_THAT_ARE_NO_FAILURE
        if ending.kind == "password" and isinstance(plan, Join):
            self._ask_for_password(plan)
            is_failure = plan.password is not None
        elif isinstance(plan, Join) and ending.kind not in _ENDINGS_OF_A_GAME and self.menu.page.heading:
            self.menu.focus_on(self.menu.page.rows[0])  # So that a mistyped address or code can be mended.
        else:
            self._show_first_page()
        reason = ending.reason
        if self._server is not None:
            reason = _REASONS_WITH_A_SERVER.get(ending.kind, reason)
        if ending.kind != "cancelled":
            self.menu.say(reason, is_failure=is_failure)

    def remember(self) -> None:
        self._memory.name = self.name
        self._memory.save()

    def _choose(self, plan: Plan | None) -> None:
        self.plan = plan
        self.has_choice = True

    # The first page

    def _first_page(self) -> Page:
        rows: list[Row] = [self._name]
        unfinished = self._memory.unfinished
        if isinstance(unfinished, Host) and self._server is None:
            hint = "Friends can join it again." if unfinished.is_open else "It is only for this computer."
            rows.append(Button("Resume your game", lambda: self._host_again(unfinished), hint))
        elif isinstance(unfinished, Join) and self._server in (None, unfinished.address):
            hint = "Go back to the game that you were in."
            rows.append(Button("Rejoin your game", lambda: self._join(unfinished), hint))
        if self._server is None:
            rows += [
                Button("Host a game", self._show_host_page, "Start a game on this computer."),
                Button("Join a game", self._show_join_page, "Play in a game that a friend is hosting."),
            ]
        else:
            server = self._server
            quick_match = Join(server, any_room=True)
            rows += [
                Button("Quick match", lambda: self._join(quick_match), "Play with whoever is there."),
                Button("New private room", lambda: self._new_room(server), "Get a code to give to friends."),
                Button("Enter a code", lambda: self._show_code_page(server), "Join a friend's private room."),
            ]
        quit_button = Button("Quit", self._quit)
        # Escape also leaves a game, so it must not close the program of one who holds it a little too long.
        return Page("", [*rows, quit_button], on_back=lambda: self.menu.focus_on(quit_button))

    def _show_first_page(self) -> None:
        self._note_focus()
        page = self._first_page()
        as_before = [row for row in page.rows if row.label == self._first_page_focus]
        self.menu.show(page, as_before[0] if as_before else page.rows[1])

    def _note_focus(self) -> None:
        """The first page comes back with its focus where the player left it."""
        if not self.menu.page.heading:
            self._first_page_focus = self.menu.focus.label

    def _quit(self) -> None:
        self.wants_to_quit = True
        self._choose(None)

    def _show(self, heading: str, rows: list[Row]) -> None:
        self._note_focus()
        back = Button("Back", self._show_first_page)
        self.menu.show(Page(heading, [*rows, back], on_back=self._show_first_page))

    # Hosting

    def _show_host_page(self) -> None:
        rows: list[Row] = [self._who_can_join]
        if self._who_can_join.value:
            rows.append(self._host_password)
        self._show("Host a game", [*rows, *self._settings.rows, Button("Start", self._host)])

    def _host(self) -> None:
        settings = self._chosen_settings()
        if settings is None:
            return
        is_open = bool(self._who_can_join.value)
        password = self._host_password.text.strip() if is_open else ""
        port = self._port
        if isinstance(self._memory.unfinished, Host):
            port = self._memory.unfinished.port  # The friends who were in that game are still dialling it.
        self._choose(Host(is_open, settings, port, password or None))

    def _host_again(self, unfinished: Host) -> None:
        self._settings.show(unfinished.settings)
        self._who_can_join.index = int(unfinished.is_open)
        self._show_host_page()
        if unfinished.is_open and unfinished.password == FORGOTTEN_PASSWORD:
            self.menu.focus_on(self._host_password)
            self.menu.say("Type the game's password again, and then start.", is_failure=False)
        else:
            self._host()

    def _chosen_settings(self) -> dict[str, object] | None:
        """None if one is wrong, which the player has then been told."""
        try:
            return self._settings.values()
        except BadSetting as bad:
            self.menu.focus_on(bad.row)
            self.menu.say(str(bad))
            return None

    # Joining

    def _join(self, plan: Join) -> None:
        self._choose(replace(plan, password=self._passwords.get(plan.address)))

    def _show_join_page(self) -> None:
        def join() -> None:
            address = address_in(field.text)
            if address is None:
                self.menu.focus_on(field)
                self.menu.say("Type the address that the host's game shows, such as 192.168.1.20:8765.")
                return
            field.text = address
            self._memory.address = address
            self._join(Join(address))

        field = Field(
            "Address",
            self._memory.address,
            max_length=TYPED_CHARACTERS_MAX,
            placeholder="Type or paste it",
            hint="The host sees it at the right edge of their game.",
            keys=ADDRESS_KEYS,
            on_enter=join,
        )
        self._show("Join a game", [field, Button("Join", join)])

    def _new_room(self, server: str) -> None:
        def open_room() -> None:
            settings = self._chosen_settings()
            if settings is not None:
                self._join(Join(server, private=True, settings=settings))

        if self._settings.rows:
            self._show("New private room", [*self._settings.rows, Button("Open the room", open_room)])
        else:
            open_room()

    def _show_code_page(self, server: str) -> None:
        def join() -> None:
            code = code_in(field.text)
            if not code:
                self.menu.focus_on(field)
                self.menu.say("Type the code that your friend's game shows.")
                return
            field.text = code
            self._join(Join(server, code=code))

        field = Field(
            "Code",
            max_length=TYPED_CHARACTERS_MAX,
            placeholder="Type or paste it",
            hint="Your friend sees it at the right edge of their game.",
            keys=CODE_KEYS,
            on_enter=join,
        )
        self._show("Enter a code", [field, Button("Join", join)])

    def _ask_for_password(self, refused: Join) -> None:
        def join() -> None:
            if field.text.strip():
                self._passwords[refused.address] = field.text.strip()
                self._join(refused)

        self._passwords.pop(refused.address, None)
        field = Field(
            "Password", max_length=TYPED_CHARACTERS_MAX, keys=PASSWORD_KEYS, is_secret=True, on_enter=join
        )
        self._show("Password", [field, Button("Join", join)])
