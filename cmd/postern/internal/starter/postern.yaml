# yaml-language-server: $schema=postern.schema.json
#
# A to-do list in an SQLite file. Try it, then put your own service in its place.
version: 1

services:
  todo: # Its tools are named todo_<name>.
    description: The team's to-do list.
    type: sqlite # Or postgres, mysql, http, mcp, files.
    credentials:
      # A secret is written {env: NAME} or {file: PATH}. SQLite needs none.
      reader: {dsn: todo.db}
      editor: {dsn: todo.db}

    read:
      find_tasks:
        # A model chooses a tool by these three lines.
        does: List the tasks, oldest first, with whether each is open or finished.
        use_when: The user asks what is left to do, or you need a task's id.
        not_for: Marking a task as done; use todo_finish_task.
        credential: reader
        args:
          words: {type: string, maxLength: 100, optional: true, description: "Any part of the title, in any case."}
        # Arguments reach SQL as bound parameters, never as text.
        sql: |
          SELECT id, title, iif(finished_by IS NULL, 'open', 'finished') AS status
          FROM tasks
          WHERE :words IS NULL OR instr(lower(title), lower(:words))
          ORDER BY id

    # Each write is recorded before it runs, and takes effect at most once.
    write:
      finish_task:
        does: Mark one open task as finished.
        use_when: The user says that a task is done.
        not_for: Seeing what is left; use todo_find_tasks.
        credential: editor
        args:
          task_id: {type: integer, minimum: 1, description: An id from todo_find_tasks.}
        # The gate: the first call only shows this preview, and the second one writes.
        confirm: true
        preview:
          sql: SELECT title FROM tasks WHERE id = :task_id AND finished_by IS NULL
          if_none: There is no open task ${args.task_id}. Get an id from todo_find_tasks.
        # A repeat does no harm here, so none is refused as a likely mistake.
        duplicates: false
        # From the caller's token, so the model cannot claim to be someone else.
        bind: {who: caller.subject}
        sql: UPDATE tasks SET finished_by = :who WHERE id = :task_id AND finished_by IS NULL RETURNING id, title

# `postern test` runs these. What they write is rolled back.
tests:
  - name: a task is found by part of its title
    calls:
      - tool: todo_find_tasks
        args: {words: CLIENT}
        expect: [result.total == 1, 'result.items[0].title == "Connect a client"']
  - name: a task that does not exist cannot be finished
    calls:
      - {tool: todo_finish_task, args: {task_id: 999}, error: not_found}
