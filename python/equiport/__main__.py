from equiport.cli import main

main()
