--- A site's name in lower case and, where libidn2 was built in, in Punycode.
---@param name string
---@return string
return function(name)
  if name:find("[\128-\255]") then
    local built, idn = pcall(require, "su.native.idn")
    name = built and idn.to_ascii(name) or name
  end
  return name:lower()
end
