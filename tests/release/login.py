"""For `serve --auth`: names a player after all that the function is told."""


async def check(login):
    if not login.credential:
        return None
    return f"{login.credential[:3]} {login.room} {login.spectator} {login.address}"
