from ecmicro.study.parts.base import Part


class Projection(Part):
    pass
