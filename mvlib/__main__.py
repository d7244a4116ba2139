from mvlib.cli import main

main()
