class SaltException(Exception):
    def __init__(self, message: object = "") -> None:
        super().__init__(message)
        self.message = self.strerror = str(message)


class SaltClientError(SaltException):
    """The master cannot be reached, or did not take the request."""


class SaltClientTimeout(SaltException):
    pass


class SaltReqTimeoutError(SaltException):
    """Never raised. Scripts catch it."""


class SaltConfigurationError(SaltException):
    pass


class SaltInvocationError(SaltException, TypeError):
    pass


class CommandExecutionError(SaltException):
    pass


class AuthenticationError(SaltException):
    pass


class EauthAuthenticationError(AuthenticationError):
    """Salt raises this or its parent, depending on the client."""


class AuthorizationError(SaltException):
    pass
