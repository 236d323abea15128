---@meta su.native.shared

--- Starts at 0. A fork shares it.
---@class su.SharedNumber
---@field get fun(self: su.SharedNumber): number
---@field add fun(self: su.SharedNumber, amount: number, most?: number): boolean False if it would pass `most`.
---@field raise fun(self: su.SharedNumber, least: number)

--- Numbered locks that end with their holder. No call waits.
---@class su.Locks
---@field take fun(self: su.Locks, number: number): boolean
---@field share fun(self: su.Locks, number: number): boolean Others may share it too.
---@field release fun(self: su.Locks, number: number)
---@field other_holds fun(self: su.Locks, number: number): boolean

---@class su.native.shared
---@field number fun(): su.SharedNumber
---@field locks fun(path?: string): su.Locks?, string? Without a path, for this process and those that it forks.
local native

return native
