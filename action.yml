name: turnclock
description: Hold AI agent session logs to budgets, and compare them with a baseline
branding: {icon: clock, color: blue}

inputs:
  path:
    description: Logs or folders of logs, one per line
    required: true
  max:
    description: Budgets such as peak-context=150k, one per line. Adds to turnclock.toml.
    default: ""
  allow:
    description: Kinds of doubt for the budgets to accept, one per line
    default: ""
  compare-allow:
    description: Kinds of doubt for the comparison to accept, one per line
    default: ""
  check:
    description: Set to false to compare without budgets
    default: "true"
  baseline:
    description: A saved report, log or folder to compare with. Then path must be one line.
    default: ""
  fail-on:
    description: Regressions that fail the step, such as tokens=+10%, one per line
    default: ""
  out:
    description: The folder for check.xml, check.md, compare.xml and compare.md
    default: turnclock-results

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with: {python-version: "3.12", update-environment: false}
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/turnclock"
        cd "$RUNNER_TEMP/turnclock"
        if [ -d Scripts ]; then cd Scripts; else cd bin; fi
        ./python -m pip install --quiet "$GITHUB_ACTION_PATH"
    - shell: bash
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_MAX: ${{ inputs.max }}
        INPUT_ALLOW: ${{ inputs.allow }}
        INPUT_COMPARE_ALLOW: ${{ inputs.compare-allow }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_OUT: ${{ inputs.out }}
      run: |
        # On Windows, pwd gives a path without the colon that would split PATH.
        own="$(cd "$RUNNER_TEMP" && pwd)/turnclock"
        PATH="$own/bin:$own/Scripts:$PATH" bash "$GITHUB_ACTION_PATH/action.sh"
