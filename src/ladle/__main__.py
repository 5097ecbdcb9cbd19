from ladle.cli.main import main

raise SystemExit(main())
