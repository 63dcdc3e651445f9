from .schema import EndpointTable as EndpointTable
