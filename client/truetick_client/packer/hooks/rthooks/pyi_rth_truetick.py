"""PyInstaller runs this before the script of any program that has truetick in it."""

__import__("truetick_client.packer.children", fromlist=["take_over"]).take_over()
