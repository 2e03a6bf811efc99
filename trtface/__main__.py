"""`python -m trtface`, which is also how torchrun starts training."""

from trtface.cli.main import main

raise SystemExit(main())
