"""Hide secrets in whatever leaves: uploads, exports and replies to agents.

`redactor` is the way in. `readings`, `margins` and `strings` recover the text that a tool printed or a program quoted.
`shapes`, `assignments`, `structures`, `tables` and `commands` are the rules, which see only that plain text. They ask
`names` whether a name suggests a secret, and `values` whether a value could be one.
"""
