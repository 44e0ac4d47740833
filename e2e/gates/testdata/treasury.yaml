services:
  treasury:
    type: postgres
    credentials:
      writer: {dsn: {env: WRITER_DSN}}
    write:
      pay:
        does: Pay out.
        credential: writer
        timeout: 1m
        # Only the approval stands between a call and its repetition.
        duplicates: false
        args: {memo: {type: string}}
        approval: {by: '"finance" in approver.groups', summary: "Pay ${args.memo}."}
        sql: INSERT INTO effects VALUES ('payout', 1, 500, :memo)
