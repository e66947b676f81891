# SPDX-License-Identifier: Apache-2.0
import sys

from k4dnnreco.cli.main import main

sys.exit(main())
