from condorscope.cli.main import main

main()
