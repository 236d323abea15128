---@meta su.native.sqlite

---@class su.native.sqlite.Database
---@field run fun(self: su.native.sqlite.Database, sql: string, ...: string|number|nil): any[][]|integer
---@field insert fun(self: su.native.sqlite.Database, sql: string, cells: string[], sources: integer[], kinds: string)
---@field exec fun(self: su.native.sqlite.Database, sql: string)
---@field checkpoint_in_background fun(self: su.native.sqlite.Database): boolean False while the last one runs.
---@field close fun(self: su.native.sqlite.Database)

---@class su.native.sqlite
---@field open fun(path: string, name?: string, is_uri?: boolean): su.native.sqlite.Database
local native

return native
