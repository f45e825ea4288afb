from condorscope.cli.entry import main

main()
