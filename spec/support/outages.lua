-- An API behind TLS whose certificate can be made wrong for a while.
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local outages = {}

local function overwrite(path, text)
  local file = assert(io.open(path, "w"))
  file:write(text)
  file:close()
end

-- Returns the API, and a function that makes its certificate right or wrong.
function outages.with_certificate(sim)
  local api = servers.tls(sim)
  local served = { api.cacert, api.private_key }
  local right = { system.read(served[1]), system.read(served[2]) }
  local certificate, key = servers.certificate()
  local wrong = { system.read(certificate), system.read(key) }
  api.cacert = system.write(nil, right[1])
  return api, function(is_right)
    for index, path in ipairs(served) do
      overwrite(path, (is_right and right or wrong)[index])
    end
    api.nginx.process:signal("hup")
  end
end

return outages
