# An example of the action, on the synthetic sample. Start it by hand.
name: Agent budgets
on: workflow_dispatch
permissions:
  contents: read

jobs:
  budgets:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          path: sample_sessions/bakery.jsonl
          max: |
            peak-context=150k
            empty-stops=0
            tool-time:inspect_design=15s
