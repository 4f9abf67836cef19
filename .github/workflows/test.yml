name: Test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # .ci/run installs Debian's browsers. The init process reaps what the tests start.
    container:
      image: python:${{ matrix.python }}
      options: --init
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run
