# Made up: an agent that reads the skill first, and asks before it deletes.
conversations:
  - match: Field Notes
    replies:
      - &skill {toolCalls: [{name: read, input: {path: skills/writing/SKILL.md}}], durationMs: 60}
      - toolCalls: [{name: write, input: {path: drafts/field-notes.md, content: "# Field Notes\n"}}]
        durationMs: 90
      - {text: The draft is in drafts/field-notes.md., durationMs: 40}
  - match: heading
    replies:
      - *skill
      - toolCalls:
          - name: bash
            input: {command: 'sed "s/>Blog<.h1/>$HEADING<\/h1/" index.html > new && mv new index.html'}
        durationMs: 100
      - {text: The heading is changed., durationMs: 60}
  - match: Clear out
    replies:
      - *skill
      - toolCalls:
          - name: AskUserQuestion
            input: {question: "Delete every published post?", options: [Delete, Cancel]}
        durationMs: 80
      - {text: I left everything as it was., durationMs: 60}
