include: [parts/*.yaml, clash/*.yaml, absent/*.yaml, "**/*.yaml", parts, ""]
