<?xml version="1.0"?>
<package format="3">
  <name>edge_enhance_ros</name>
  <version>0.1.0</version>
  <description>Enhances a night or underwater image topic. It needs the edge-enhance Python package.</description>
  <maintainer email="edge-enhance@example.org">The edge-enhance authors</maintainer>
  <license>Apache-2.0</license>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
