from flappy.cli import main

main()
