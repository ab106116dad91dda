from .commands.shell.app import main

main()
