--- Compression.
---@meta su.native.zstd

---@class su.native.zstd
---@field pack fun(bytes: string): string
---@field unpack fun(packed: string): string?
---@field frame_size fun(bytes: string, offset: integer): integer?
local native

return native
