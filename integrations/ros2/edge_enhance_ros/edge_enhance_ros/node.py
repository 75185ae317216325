"""Subscribes to `image`, or to `image/compressed`, and publishes the same under `image_enhanced`."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image

from edge_enhance import EnhanceError, Enhancer, TopicEnhancer

_AT_START = {"model": "", "engine": "", "device": "auto", "denoise": True, "compressed": False}


class EnhanceNode(Node):
    def __init__(self) -> None:
        super().__init__("edge_enhance")
        given = {
            name: self.declare_parameter(name, default, ParameterDescriptor(read_only=True)).value
            for name, default in _AT_START.items()
        }
        strength = self.declare_parameter("strength", "auto", ParameterDescriptor(dynamic_typing=True)).value
        model, engine = given["model"] or None, given["engine"] or None
        enhancer = Enhancer(model, engine=engine, device=given["device"], strength=strength)
        self._enhance = TopicEnhancer(enhancer, denoise=given["denoise"], live=True)
        self._enhance.controls.bypass = self.declare_parameter("bypass", False).value
        self.add_on_set_parameters_callback(self._change)

        kind, suffix = (CompressedImage, "/compressed") if given["compressed"] else (Image, "")
        # The sensor-data profile, but with no queue: the newest image wins.
        newest = QoSProfile(depth=1, reliability=qos_profile_sensor_data.reliability)
        # Remapping `image` moves `image/compressed` too, as image_transport does.
        source, target = (self.resolve_topic_name(name) + suffix for name in ("image", "image_enhanced"))
        self._publisher = self.create_publisher(kind, target, newest)
        self.create_subscription(kind, source, self._receive, newest)
        self.get_logger().info(f"Enhancing {source} into {target}, with {enhancer.runtime}")

    def _receive(self, message: Any) -> None:
        try:
            self._publisher.publish(self._enhance(message))
        except EnhanceError as error:
            self.get_logger().error(f"{error}. It is passed on as it is.", throttle_duration_sec=10)
            self._publisher.publish(message)

    def _change(self, parameters: list[Any]) -> SetParametersResult:
        controls, changes = self._enhance.controls, {one.name: one.value for one in parameters}
        try:
            controls.strength = changes.get("strength", controls.strength)
        except EnhanceError as error:
            return SetParametersResult(successful=False, reason=str(error))
        controls.bypass = changes.get("bypass", controls.bypass)
        return SetParametersResult(successful=True)


def main() -> None:
    rclpy.init()
    try:
        with suppress(KeyboardInterrupt, ExternalShutdownException):
            rclpy.spin(EnhanceNode())
    except EnhanceError as error:
        sys.exit(f"error: {error}")
    except Exception:
        # A signal ends the context from another thread, and whichever call of rclpy is under way then fails.
        if rclpy.ok():
            raise
    finally:
        rclpy.try_shutdown()
