version: 1
services:
  shelf:
    description: Two folders.
    type: files
    credentials:
      public: {root: public}
      staff: {root: staff-only}
    defaults:
      read:
        does: Read a file.
        use_when: You need it.
        credential: public
    read:
      public:
        args: {name: {type: string, optional: true, description: A file's name.}}
        file: "${args.name}"
        returns: {kind: text}
      staff:
        credential: staff
        args: {name: {type: string, description: A file's path.}}
        file: "${segments(args.name)}"
        returns: {kind: text}
      json:
        args: {name: {type: string, description: A file's name.}}
        file: "${args.name}"
  notes:
    description: Notes in a table.
    type: sqlite
    credentials:
      reader: {dsn: notes.db}
    read:
      note:
        does: Read a note.
        use_when: You need it.
        credential: reader
        args: {id: {type: integer, description: The note's id.}}
        sql: SELECT body FROM notes WHERE id = :id
        returns: {kind: document, at: steps.last.row.body}
