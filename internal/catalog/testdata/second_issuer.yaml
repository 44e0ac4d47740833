auth:
  issuers: [{url: https://a.example.com}, {url: https://b.example.com}]
