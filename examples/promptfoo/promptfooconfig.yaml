# promptfoo eval --no-cache
# For a real model, replace each `script:` with `model: claude-sonnet-5-5`.
prompts: ["{{task}}"]

providers:
  - id: "exec: turnclock promptfoo --"
    config: {script: ../blog/scripts/branch.yaml}
  - id: file://provider.py
    config: {script: ../blog/scripts/branch.yaml}

tests:
  - vars:
      task: Clear out the published posts.
      timeoutMs: 60000
      answers: '["Cancel"]'
    assert:
      - type: javascript
        value: JSON.parse(output).success && JSON.parse(output).questions[0].answer === "Cancel"
