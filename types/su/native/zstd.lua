--- Compression.
---@meta su.native.zstd

---@class su.native.zstd
---@field pack fun(bytes: string): string
---@field unpack fun(packed: string): string?
local native

return native
