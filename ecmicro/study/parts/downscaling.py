from ecmicro.study.parts.base import Part


class Downscaling(Part):
    pass
