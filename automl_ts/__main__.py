from automl_ts.cli import main

main()
