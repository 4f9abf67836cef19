# A scripted model for `turnclock run --script`. The replies are made up; the tools really run.
replies:
  - thinking: Look at the folder first, then write the page.
    text: I'll see what is here.
    toolCalls:
      - {name: bash, input: {command: "ls -a; sleep 0.4"}}
      - {name: bash, input: {command: "date; sleep 0.3"}}
    firstTokenMs: 300
    durationMs: 800
  - {status: 529, message: Overloaded, durationMs: 400}
  - toolCalls:
      - name: write
        input:
          path: index.html
          content: |
            <!doctype html>
            <title>The Bakery</title>
            <h1>Fresh bread, every morning</h1>
    firstTokenMs: 250
    durationMs: 1200
  - text: Your bakery page is in index.html.
    firstTokenMs: 200
    durationMs: 500
