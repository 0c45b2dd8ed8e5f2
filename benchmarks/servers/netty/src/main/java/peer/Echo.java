package peer;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.websocketx.WebSocketServerProtocolHandler;

/** A WebSocket echo server on Netty. It flushes once for each read. */
@ChannelHandler.Sharable
public final class Echo extends ChannelInboundHandlerAdapter {
    @Override
    public void channelRead(ChannelHandlerContext context, Object frame) {
        context.write(frame, context.voidPromise());
    }

    @Override
    public void channelReadComplete(ChannelHandlerContext context) {
        context.flush();
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        context.close();
    }

    public static void main(String[] args) throws InterruptedException {
        var bootstrap = new ServerBootstrap();
        if (Boolean.getBoolean("epoll")) {
            int loops = Runtime.getRuntime().availableProcessors();
            bootstrap.group(new MultiThreadIoEventLoopGroup(loops, EpollIoHandler.newFactory()))
                    .channel(EpollServerSocketChannel.class);
        } else {
            bootstrap.group(new MultiThreadIoEventLoopGroup(NioIoHandler.newFactory()))
                    .channel(NioServerSocketChannel.class);
        }
        var echo = new Echo();
        bootstrap.childHandler(new ChannelInitializer<Channel>() {
            @Override
            protected void initChannel(Channel channel) {
                channel.pipeline().addLast(new HttpServerCodec(), new HttpObjectAggregator(65536),
                        new WebSocketServerProtocolHandler("/"), echo);
            }
        });
        bootstrap.bind(System.getProperty("server.address"), Integer.getInteger("server.port"))
                .sync().channel().closeFuture().sync();
    }
}
