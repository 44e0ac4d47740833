# Each typo makes one problem, and none follows from it.
auth:
  isuers: [{urll: https://login.example.com}]
servces:
  a:
    tpye: sqlite
    colour: blue
    credentails: {c: {dns: {evn: A}}}
    default: {read: {credental: c}}
    read:
      t:
        dose: List.
        arg: {id: {type: string, maxLenght: 3}}
        step:
          - {idd: one, sqll: SELECT :id}
          - {fail_iff: steps.one.row.n == 1, message: No.}
        returns: {kind: lsit, limit: {maxx: 5}}
