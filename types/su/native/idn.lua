--- International site names.
---@meta su.native.idn

---@class su.native.idn
---@field to_ascii fun(name: string): string? In Punycode; nil if the name is not valid.
local idn

return idn
