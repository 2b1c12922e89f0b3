"""The kinds of channel. A `type` in the config picks the settings with that tag.

Every command imports these modules, so each imports a slow library only where it uses it.
"""

from monitor.channels.alertmanager import AlertmanagerSettings
from monitor.channels.apprise import AppriseSettings
from monitor.channels.file import FileSettings
from monitor.channels.kafka import KafkaTopicSettings
from monitor.channels.pagerduty import PagerDutySettings
from monitor.channels.slack import SlackSettings
from monitor.channels.stdout import StdoutSettings
from monitor.channels.teams import TeamsSettings
from monitor.channels.webhook import WebhookSettings

ChannelSettings = (
    WebhookSettings
    | SlackSettings
    | TeamsSettings
    | PagerDutySettings
    | AlertmanagerSettings
    | AppriseSettings
    | KafkaTopicSettings
    | FileSettings
    | StdoutSettings
)
