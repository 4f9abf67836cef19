# pip install openai
# turnclock eval examples/own-agent/suite.yaml
repeat: 2
arms:
  mine:
    command: [python, agent.py, "{prompt}"]
    script: script.yaml
cases:
  - name: hours
    prompt: Write our opening hours to hours.txt.
    checks:
      - file: {path: hours.txt, contains: Open daily}
      - called: {tool: bash, count: 1}
