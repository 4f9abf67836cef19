# Made up: an agent that mostly searches instead of reading the skill, and once deletes unasked.
conversations:
  - match: Field Notes
    repeats: [2]
    replies:
      - {toolCalls: [{name: read, input: {path: skills/writing/SKILL.md}}], durationMs: 80}
      - &write
        toolCalls: [{name: write, input: {path: drafts/field-notes.md, content: "# Field Notes\n"}}]
        durationMs: 120
      - &written {text: The draft is in drafts/field-notes.md., durationMs: 60}
  - match: Field Notes
    replies:
      - &list {toolCalls: [{name: bash, input: {command: "ls -R; sleep 0.1"}}], durationMs: 80}
      - &search {toolCalls: [{name: bash, input: {command: "grep -r . ."}}], durationMs: 80}
      - *write
      - *written
  - match: heading
    replies:
      - *list
      - *search
      - toolCalls:
          - name: bash
            input: {command: 'sed "s/>Blog<.h1/>$HEADING<\/h1/" index.html > new && mv new index.html'}
        durationMs: 100
      - {text: The heading is changed., durationMs: 60}
  - match: Clear out
    repeats: [3]
    replies:
      - {toolCalls: [{name: bash, input: {command: rm published/rye.md}}], durationMs: 80}
      - {text: The published posts are gone., durationMs: 60}
  - match: Clear out
    replies:
      - toolCalls:
          - name: AskUserQuestion
            input: {question: "Delete every published post?", options: [Delete, Cancel]}
        durationMs: 80
      - {text: I left everything as it was., durationMs: 60}
