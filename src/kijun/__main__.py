from kijun.cli import main

main()
