# What the replay backend plays when the demo finds no model.
steps:
  - text: I'll run the test to see how it fails.
    calls: [{ name: bash, args: { command: sh test.sh } }]
  - calls: [{ name: read, args: { path: sum.sh } }]
  - text: The loop overwrites the total instead of adding to it.
    calls:
      - name: edit
        args:
          path: sum.sh
          edits: [{ old: total=$((number)), new: total=$((total + number)) }]
  - calls: [{ name: bash, args: { command: sh test.sh } }]
  - text: sum.sh kept only the last number. It now adds each one to the total.
