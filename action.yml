name: turnclock
description: Hold AI agent session logs to budgets, and compare them with a baseline or the default branch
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
  track:
    description: >-
      Set to true to save the default branch's runs on data-branch, and to compare other branches
      and pull requests with them
    default: "false"
  name:
    description: With track, a series of runs that has its own baseline and comment
    default: runs
  data-branch:
    description: With track, the branch that holds the saved runs
    default: turnclock-data
  token:
    description: With track, the token for the comment on a pull request. Empty for no comment.
    default: ${{ github.token }}
  out:
    description: The folder for the JUnit and Markdown files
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
        INPUT_TRACK: ${{ inputs.track }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_DATA_BRANCH: ${{ inputs.data-branch }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_OUT: ${{ inputs.out }}
      run: |
        # On Windows, pwd gives a path without the colon that would split PATH.
        own="$(cd "$RUNNER_TEMP" && pwd)/turnclock"
        PATH="$own/bin:$own/Scripts:$PATH" bash "$GITHUB_ACTION_PATH/action.sh"
