# PyInstaller runs this for `truetick pack`, in the folder that building.py has prepared.
import os
import sys

name = sys.argv[1]
work = os.getcwd()
game = os.path.join(work, "game")
icon = os.path.join(work, "icon.ico")

analysis = Analysis(
    [os.path.join(work, "script", "truetick_program.py")],
    datas=[(game, "game")],
    # zstandard has a second copy of itself for PyPy, and pygame uses the others only if they are there.
    excludes=["zstandard.backend_cffi", "zstandard._cffi", "pkg_resources", "setuptools", "readline"],
)
# The player's graphics driver needs the system's own copies of these, which are often newer than ours.
binaries = [entry for entry in analysis.binaries if entry[0] not in ("libstdc++.so.6", "libgcc_s.so.1")]

with open(os.path.join(work, "modules.txt"), "w", encoding="utf-8") as listing:
    listing.writelines(f"{entry[0]}\n" for entry in [*analysis.pure, *binaries])

program = EXE(
    PYZ(analysis.pure),
    analysis.scripts,
    exclude_binaries=True,
    name=name,
    console=False,
    icon=icon if sys.platform == "win32" and os.path.exists(icon) else None,
)
folder = COLLECT(program, binaries, analysis.datas, name=name)
if sys.platform == "darwin":
    BUNDLE(folder, name=f"{name}.app", info_plist={"NSHighResolutionCapable": True})
