# SPDX-License-Identifier: Apache-2.0
"""Training the jet tagger, in torch."""
