---@meta su.native.inbox

---@class su.native.inbox
---@field read fun(bytes: string): table[] Answers, each with its `label` and `serial`.
local native

return native
