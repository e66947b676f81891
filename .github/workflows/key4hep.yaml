name: Key4hep

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 4 * * 1"

jobs:
  build:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        stack: [sw.hsf.org, sw-nightlies.hsf.org]
    steps:
      - uses: actions/checkout@v7
      - uses: cvmfs-contrib/github-action-cvmfs@v5
      - uses: aidasoft/run-lcg-view@v5
        with:
          container: el9
          view-path: /cvmfs/${{ matrix.stack }}/key4hep
          run: |
            python -m pip install --prefix install -r cmake/requirements.txt
            export PYTHONPATH=$(echo "$PWD"/install/lib/python3*/site-packages):$PYTHONPATH
            cmake -B build -DCMAKE_INSTALL_PREFIX=install -DCMAKE_INSTALL_LIBDIR=lib
            cmake --build build --parallel 4
            ctest --test-dir build --output-on-failure
            cmake --install build
