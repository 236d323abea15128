---@meta su.native.log

---@class su.native.log.Log
---@field problem fun(self: su.native.log.Log): string? Why nothing more may be sent.
---@field close fun(self: su.native.log.Log)

---@class su.native.log
---@field open fun(folder: string, first_number: integer): su.native.log.Log?, string?
---@field FILE_SPAN integer A position is a file's number times this, plus an offset.
local native

return native
