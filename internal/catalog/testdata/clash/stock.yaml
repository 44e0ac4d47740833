read: {url: https://mcp.example.com}
services:
  stock: {}
