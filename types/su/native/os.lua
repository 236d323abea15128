---@meta su.native.os

---@class su.native.os
---@field descriptor fun(file: file*): integer
---@field lock fun(file: file*): boolean
---@field create_private fun(path: string) Makes the file, for its user alone, unless it exists.
---@field make_private fun(path: string)
---@field copy_mode fun(to: file*, from: file*)
---@field real_path fun(path: string): string?
---@field random_hex fun(digits: integer): string
---@field truncate fun(file: file*, size: integer): true?, string?
---@field write fun(file: file*, pieces: string[]): true?, string?
---@field read fun(file: file*): string?, string?
---@field read_at fun(file: file*, offset: integer, size: integer): string?, string?
---@field skim_line fun(file: file*): string?, integer The start of the next whole line, and its length.
---@field stat fun(file: file*|string): ("file"|"folder"|"other")?, integer, string, integer
---@field mkdir fun(path: string, is_private?: boolean): true?, string? Makes those above it too.
---@field list fun(folder: string): string[] With "." and "..".
---@field may fun(path: string, access: "read"|"write"): boolean
---@field terminal_width fun(file: file*): integer?
local native

return native
