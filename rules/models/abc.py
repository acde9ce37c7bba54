"""`abc`. Abstract classes are common bases, and change nothing in the classes that derive from them."""


class ABCMeta(type):
    def register(cls, subclass: object) -> object:
        return subclass


class ABC(metaclass=ABCMeta): ...


def abstractmethod(function: object) -> object:
    return function


abstractproperty, abstractclassmethod, abstractstaticmethod = property, classmethod, staticmethod
