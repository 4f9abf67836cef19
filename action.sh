#!/usr/bin/env bash
# The gate of action.yml. Inputs arrive as variables, so that none is ever read as shell code.
set -u

# Appends each line of $2 that is not blank to `words`, behind the prefix $1.
add() {
  while IFS=$' \t\r' read -r line; do
    if [ -n "$line" ]; then words+=("$1$line"); fi
  done <<<"$2"
}

status=0
gate() {
  rm -f "$INPUT_OUT/$1.md"
  turnclock "$1" --format github -o "$INPUT_OUT/$1.xml" -o "$INPUT_OUT/$1.md" "${words[@]}"
  code=$?
  if [ "$code" = 2 ]; then echo "::error title=turnclock::$1 could not run; the log says why"; fi
  if [ -f "$INPUT_OUT/$1.md" ]; then cat "$INPUT_OUT/$1.md" >>"$GITHUB_STEP_SUMMARY"; fi
  # A breach outranks every other outcome.
  if [ "$status" = 0 ] || [ "$code" = 1 ]; then status=$code; fi
}

refuse() {
  echo "::error title=turnclock::$1"
  exit 2
}

case "$INPUT_TRACK" in true | false) ;; *) refuse "track must be true or false" ;; esac
if [ "$INPUT_TRACK" = false ] && [ -z "$INPUT_BASELINE" ]; then
  if [ "$INPUT_CHECK" = false ] || [ -n "$INPUT_FAIL_ON" ]; then
    refuse "fail-on and check: false need a baseline, or track: true"
  fi
fi
mkdir -p "$INPUT_OUT" || exit 2
if [ "$INPUT_CHECK" != false ] || [ -n "$INPUT_MAX" ]; then
  words=()
  add --max= "$INPUT_MAX"
  add --allow= "$INPUT_ALLOW"
  words+=(--)
  add "" "$INPUT_PATH"
  gate check
fi
if [ -n "$INPUT_BASELINE" ]; then
  words=()
  add --fail-on= "$INPUT_FAIL_ON"
  add --allow= "$INPUT_COMPARE_ALLOW"
  words+=(-- "$INPUT_BASELINE")
  add "" "$INPUT_PATH"
  gate compare
fi
if [ "$INPUT_TRACK" = true ]; then
  words=("--name=$INPUT_NAME" "--data-branch=$INPUT_DATA_BRANCH")
  add --fail-on= "$INPUT_FAIL_ON"
  add --allow= "$INPUT_COMPARE_ALLOW"
  words+=(--)
  add "" "$INPUT_PATH"
  GITHUB_TOKEN="$INPUT_TOKEN" gate track
fi
exit "$status"
