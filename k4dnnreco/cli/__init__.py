# SPDX-License-Identifier: Apache-2.0
"""The `k4dnnreco` command. Each module here is one subcommand, with a `main(argv)`."""
