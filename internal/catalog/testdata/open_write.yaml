auth: {issuers: [{url: https://login.example.com}]}
include: [parts/stock.yaml]
